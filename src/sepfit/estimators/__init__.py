"""Scikit-learn estimators. Each leaves a `Surrogate` in ``surrogate_``."""
