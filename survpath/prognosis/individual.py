import msgspec


class Individual(msgspec.Struct):
    pass


def fit_individual(cohort):
    return None
