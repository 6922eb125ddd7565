"""Bytes to text."""

from survpath.errors import DataError

USUAL = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030", "ascii"]


def decode(content: bytes, name: str, stated: str | None = None) -> tuple[str, str]:
    """The text and its encoding. UTF-8 stays on offer beside a stated one, since a study outlives one export."""
    import chardet

    offered = [stated, "utf-8", "utf-8-sig", "ascii"] if stated else USUAL
    try:
        found = chardet.detect(
            content, include_encodings=offered, max_bytes=len(content) + 1, no_match_encoding=offered[0]
        )
        encoding = (found["encoding"] or offered[0]).lower().replace("ascii", "utf-8")
        return content.decode(encoding), encoding
    except (ValueError, LookupError) as error:
        raise DataError(
            f"{name}: cannot be read as text ({error}). Save it as UTF-8, or name its encoding in data.encoding."
        ) from None
