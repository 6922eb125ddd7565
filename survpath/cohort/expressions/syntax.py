"""SQL text to a small tree. DuckDB parses it but never runs it, and whatever is not listed here is refused."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from survpath.cohort.cells.dates import EPOCH, readings
from survpath.cohort.database import query
from survpath.cohort.expressions.operations import COMPARISONS, ON_DATES, OPERATIONS
from survpath.errors import StudyError, suggest

MAX_LENGTH = 10_000
MAX_DEPTH = 100

_OPERATORS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
    "COMPARE_DISTINCT_FROM": "is distinct from",
    "COMPARE_NOT_DISTINCT_FROM": "is not distinct from",
    "COMPARE_BETWEEN": "between",
    "COMPARE_IN": "in",
    "COMPARE_NOT_IN": "not in",
    "CONJUNCTION_AND": "and",
    "CONJUNCTION_OR": "or",
    "OPERATOR_NOT": "not",
    "OPERATOR_IS_NULL": "is null",
    "OPERATOR_IS_NOT_NULL": "is not null",
    "OPERATOR_COALESCE": "coalesce",
}
_CASTS = {
    **dict.fromkeys(["DOUBLE", "FLOAT", "REAL", "DECIMAL", "NUMERIC"], "as number"),
    **dict.fromkeys(["INTEGER", "INT", "BIGINT", "SMALLINT", "TINYINT"], "as integer"),
    **dict.fromkeys(["VARCHAR", "TEXT", "STRING"], "as text"),
    **dict.fromkeys(["BOOLEAN", "BOOL"], "as boolean"),
    "DATE": "as date",
}
_CLAUSES = ("modifiers", "where_clause", "group_expressions", "group_sets", "having", "sample", "qualify")
_QUOTES = "Put text in single quotes, and a column name with spaces, or that is an SQL word, in double quotes"
_ONE_ROW = "it can only compute on one row: no statements, subqueries, windows or aggregates"


class Syntax(NamedTuple):
    operation: str  # "column", "constant" or a key of OPERATIONS
    arguments: tuple["Syntax", ...] = ()
    value: Any = None  # the column's name, or the constant

    def walk(self) -> Iterator["Syntax"]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()


@lru_cache(maxsize=8192)
def parse(sql: str) -> Syntax:
    if len(sql) > MAX_LENGTH:
        raise refusal(sql, f"it has {len(sql):,} characters, and the limit is {MAX_LENGTH:,}. Split it under [derived]")
    depths = accumulate((character == "(") - (character == ")") for character in sql)
    if sql.count("(") > MAX_DEPTH and max(depths) > MAX_DEPTH:
        raise refusal(sql, f"it is nested more than {MAX_DEPTH} deep")
    if _unfolded_length(sql) > 100 * MAX_LENGTH:
        raise refusal(
            sql, "it has too many of CASE x WHEN 1. Write them as CASE WHEN x = 1, or split it under [derived]"
        )
    text = sql.translate(str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "≥": ">=", "≤": "<=", "≠": "<>"}))
    try:
        select = f"SELECT {text}".encode().decode()  # fails on text that is not valid Unicode
        answer = query("SELECT json_serialize_sql($sql::VARCHAR)::VARCHAR", {"sql": select}).item()
        return _node(_only_expression(json.loads(answer)), 0)
    except RecursionError:
        raise refusal(sql, f"it is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise refusal(sql, str(error)) from None


def refusal(sql: str, reason: str) -> StudyError:
    shown = sql if len(sql) <= 120 else sql[:117] + "..."
    return StudyError(f"`{shown}` cannot be used: {reason}" + ("" if reason.endswith((".", "?")) else "."))


def _unfolded_length(sql: str) -> float:
    """An upper bound: the parser copies x for each branch of `CASE x WHEN`, which multiplies when they are nested."""
    cases = len(re.findall(r"(?i)case(?!\s+when\b)\b", sql))
    branches = len(re.findall(r"(?i)when", sql))
    return len(sql) * max([1, *((branches / nested) ** nested for nested in range(1, min(cases, 50) + 1))])


def _only_expression(answer: dict) -> dict:
    if answer["error"]:
        message = answer["error_message"].splitlines()[0]
        raise ValueError(_ONE_ROW if "Only SELECT" in message else f"{message}. {_QUOTES}")
    select = answer["statements"][0]["node"]
    if (
        len(answer["statements"]) > 1
        or select["type"] != "SELECT_NODE"
        or select["from_table"]["type"] != "EMPTY"
        or select["cte_map"]["map"]
        or any(select.get(clause) for clause in _CLAUSES)
    ):
        raise ValueError(_ONE_ROW)
    if len(select["select_list"]) > 1:
        raise ValueError("a comma splits it in two. Write decimals with a point, and join conditions with AND or OR")
    if alias := select["select_list"][0]["alias"]:
        raise ValueError(f"'{alias}' is left over. {_QUOTES}")
    return select["select_list"][0]


def _node(tree: dict, depth: int) -> Syntax:
    if depth > MAX_DEPTH:
        raise RecursionError
    match tree["class"]:
        case "COLUMN_REF":
            return Syntax("column", value=".".join(tree["column_names"]))  # so alk.phos needs no quotes
        case "CONSTANT":
            return Syntax("constant", value=_constant(**tree["literal"]))
        case "COMPARISON" | "BETWEEN" | "CONJUNCTION" | "OPERATOR" if tree["type"] in _OPERATORS:
            sides = [tree[key] for key in ("left", "right", "input", "lower", "upper") if key in tree]
            name, parts = _OPERATORS[tree["type"]], tree.get("children", sides)
        case "CASE":
            branches = [check[key] for check in tree["case_checks"] for key in ("when_expr", "then_expr")]
            name, parts = "case", [*branches, tree["else_expr"]]
        case "CAST" if tree["type_expr"].get("type_name", "").upper() in _CASTS and not tree["type_expr"]["children"]:
            name, parts = _CASTS[tree["type_expr"]["type_name"].upper()], [tree["child"]]
        case "FUNCTION" if not (tree["filter"] or tree["distinct"] or tree["order_bys"]["orders"]):
            name, parts = tree["function_name"].lower(), [argument["expression"] for argument in tree["arguments"]]
        case _:
            raise ValueError(f"{_ONE_ROW}, and no types but numbers, text, dates and true or false")
    if name not in OPERATIONS and not name.isidentifier():
        raise ValueError(f"'{name}' is not an operator. Use =, <>, <, <=, >, >=, AND, OR and NOT")
    if name == "list_value":
        raise ValueError(f"square brackets mean nothing here. Write a list as IN (1, 2). {_QUOTES}")
    if name not in OPERATIONS:
        functions = sorted(key for key in OPERATIONS if key.isidentifier() and key not in _OPERATORS.values())
        raise ValueError(f"{name}() is not among the functions that compute on one row. {suggest(name, functions)}")
    arguments = [_node(part, depth + 1) for part in parts]
    return Syntax(name, tuple(map(_as_iso, arguments) if name in COMPARISONS or name in ON_DATES else arguments))


def _as_iso(node: Syntax) -> Syntax:
    """A date that is written out, in the spelling of date columns. In any other it would be compared as text."""
    if node.operation != "constant" or not isinstance(node.value, str) or not re.search(r"\d{4}", node.value):
        return node
    days = set(readings(node.value).values())
    if len(days) > 1:
        raise ValueError(f"'{node.value}' could be either of two dates. Write it as year-month-day")
    return node._replace(value=str(EPOCH + timedelta(days.pop()))) if days else node


def _constant(kind: str, text: str) -> object:
    if kind in ("INTEGER", "NUMERIC"):
        return float(text)
    if kind not in ("STRING", "BOOLEAN", "NULL_LITERAL"):
        raise ValueError(f"'{text}' is not a number, a text, true, false or NULL")
    return {"STRING": text, "BOOLEAN": text.lower() == "true", "NULL_LITERAL": None}[kind]
