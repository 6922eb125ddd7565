"""What the built-in systems read: columns, found by name, and quantities that can be had from several of them."""

from dataclasses import dataclass, field

Words = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Input:
    """A column. Its possible values run from `lowest` to `highest`."""

    lowest: float
    highest: float
    words: Words = field(default_factory=dict)  # text that it may hold, with the least and most that each stands for

    @property
    def limits(self) -> tuple[float, float]:
        return self.lowest, self.highest


def _coded(*spellings: str) -> Words:
    """Spellings of 0, of 1, and so on, each separated by commas."""
    return {word: (code, code) for code, words in enumerate(spellings) for word in words.split(",")}


_NO, _YES = "no,n,false,f,absent,none,negative", "yes,y,true,t,present,positive"
_FLAG = Input(0, 1, _coded(_NO, _YES))
_HUGE = 1e9

# Units are part of the names, so that a column in another unit is never picked up by accident.
INPUTS = {
    "lesions": Input(0, 1000),
    "diameter_mm": Input(0, 600),
    "diameter_cm": Input(0, 60),
    "vascular_invasion": _FLAG,
    "microvascular_invasion": _FLAG,
    "organ_invasion": _FLAG,
    "lymph_nodes": Input(0, 1, _coded(f"{_NO},n0", f"{_YES},n1")),
    "metastasis": Input(0, 1, _coded(f"{_NO},m0", f"{_YES},m1")),
    "performance_status": Input(0, 4),
    "transplant_candidate": _FLAG,
    "child_pugh": Input(5, 15, {"a": (5, 6), "b": (7, 9), "c": (10, 15)}),
    "albumin_g_l": Input(8, 80),
    "albumin_g_dl": Input(0.5, 8),
    "bilirubin_umol_l": Input(0.1, 2000),
    "bilirubin_mg_dl": Input(0.01, 120),
    "inr": Input(0.3, 30),
    "prothrombin_excess_s": Input(-15, 200),
    "ascites_grade": Input(0, 3, _coded(_NO, "mild,slight,controlled", "moderate,severe,refractory")),
    "encephalopathy_grade": Input(0, 4, _coded(_NO, "i", "ii", "iii", "iv")),
    "afp": Input(0, _HUGE),
    "ast": Input(1, 100_000),
    "response": Input(0, 1, _coded(f"{_NO},sd,pd", f"{_YES},cr,pr")),
    "creatinine_mg_dl": Input(0.05, 30),
    "creatinine_umol_l": Input(10, 3000),
    "dialysis": _FLAG,
    "karnofsky": Input(10, 100),
    "months_to_treatment": Input(0, 1200),
    "haemoglobin": Input(0, _HUGE),
    "haemoglobin_lln": Input(0, _HUGE),
    "corrected_calcium_mg_dl": Input(4.5, 25),
    "corrected_calcium_mmol_l": Input(0.5, 6),
    "calcium_mg_dl": Input(4.5, 25),
    "calcium_uln_mg_dl": Input(8, 13),
    "calcium_uln_mmol_l": Input(2, 3.2),
    "ldh": Input(0, _HUGE),
    "ldh_uln": Input(1e-3, _HUGE),
    "neutrophils": Input(0, _HUGE),
    "neutrophils_uln": Input(0, _HUGE),
    "platelets": Input(0, _HUGE),
    "platelets_uln": Input(0, _HUGE),
}

# Taken as 0, and said so, where the table has no such column. Few cohorts record them.
USUAL_ASSUMPTIONS = {
    "microvascular_invasion": "No microscopic vascular invasion is assumed.",
    "organ_invasion": "No invasion of a neighbouring organ is assumed.",
    "transplant_candidate": "No transplant option is assumed, so Child-Pugh 10 or more is stage D.",
    "dialysis": "No recent dialysis is assumed.",
}


def _points(*conditions: str) -> str:
    return " + ".join(f"({condition})::INTEGER" for condition in conditions)


# Each quantity is the first of its forms whose inputs exist. A name in braces is a quantity, or else an input.
# Rounding keeps a converted value that lies on a limit from slipping past it.
QUANTITIES = {
    "diameter": ["{diameter_mm}", "round({diameter_cm} * 10, 6)"],
    "spread": ["{vascular_invasion} + {lymph_nodes} + {metastasis} > 0"],
    "burden": ["CASE WHEN {lesions} = 0 THEN 0 ELSE round({diameter} / 10 + {lesions}, 6) END"],
    "albumin": ["{albumin_g_l}", "round({albumin_g_dl} * 10, 6)"],
    "bilirubin": ["{bilirubin_umol_l}", "round({bilirubin_mg_dl} * 17.1, 6)"],
    "bilirubin_mg": ["{bilirubin_mg_dl}", "round({bilirubin_umol_l} / 17.1, 6)"],
    "bilirubin_points": [
        _points("{bilirubin_umol_l} >= 34", "{bilirubin_umol_l} > 51"),
        _points("{bilirubin_mg_dl} >= 2", "{bilirubin_mg_dl} > 3"),
    ],
    "clotting_points": [
        _points("{inr} >= 1.7", "{inr} > 2.3"),
        _points("{prothrombin_excess_s} >= 4", "{prothrombin_excess_s} > 6"),
    ],
    "pugh": [
        "{child_pugh}",
        "5 + {bilirubin_points} + {clotting_points} + least({ascites_grade}, 2) + ceil({encephalopathy_grade} / 2) + "
        + _points("{albumin} <= 35", "{albumin} < 28"),
    ],
    "albi": ["round(0.66 * log10({bilirubin}) - 0.085 * {albumin}, 9)"],
    "hap_shared": [_points("{albumin} < 36", "{afp} > 400", "{diameter} > 70")],
    "creatinine": ["{creatinine_mg_dl}", "{creatinine_umol_l} / 88.4"],
    "calcium": [
        "{corrected_calcium_mg_dl}",
        "round({corrected_calcium_mmol_l} * 4, 6)",
        "round({calcium_mg_dl} + 0.08 * (40 - {albumin}), 6)",
    ],
    "calcium_uln": ["{calcium_uln_mg_dl}", "round({calcium_uln_mmol_l} * 4, 6)"],
    "renal_shared": [_points("{karnofsky} < 80", "{months_to_treatment} < 12", "{haemoglobin} < {haemoglobin_lln}")],
}
