"""Write the two made-up tables that the manual's examples use."""

from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent


def loans(rng, rows=2000):
    """Has a date whose weekday matters, a leak, and two feeds of columns."""
    applied = pl.Series(np.datetime64("2024-01-01") + np.sort(rng.integers(0, 730, rows)))
    income, debt, score, arrears, searches, balance, overdrafts, noise = rng.normal(size=(8, rows))
    purpose = rng.choice(["car", "home", "other"], rows)
    risk = 0.9 * debt - 0.6 * income - 0.9 * score + 0.5 * arrears + 0.6 * overdrafts + 0.9 * (purpose == "other")
    defaulted = risk + 1.2 * (applied.dt.weekday() > 5).to_numpy() + rng.logistic(size=rows) > 1.8
    columns = {
        "applied": applied,
        "age": rng.integers(20, 70, rows),
        "income": np.exp(10.5 + 0.4 * income).round(-2),
        "debt_ratio": (1 / (1 + np.exp(0.8 - 0.6 * debt))).round(3),
        "purpose": purpose,
        "region": rng.choice(["north", "south", "east", "west"], rows),
        "bureau_score": (650 + 60 * score).round(),
        "bureau_arrears": np.maximum(2 + 1.2 * arrears, 0).round(),
        "bureau_searches": np.maximum(3 + 1.5 * searches, 0).round(),
        "bank_balance": (2000 + 900 * (0.6 * income + 0.8 * balance)).round(),
        "bank_overdrafts": np.maximum(3 + 1.5 * overdrafts, 0).round(),
        "form_minutes": np.exp(2 + 0.3 * noise).round(1),
        "collection_fee": np.where(defaulted & (rng.random(rows) < 0.9), rng.uniform(20, 90, rows).round(2), np.nan),
        "defaulted": np.where(defaulted, "yes", "no"),
    }
    return pl.DataFrame(columns).fill_nan(None)


def visits(rng, patients=60, each=10):
    """A patient's steady traits identify the patient, and say nothing about a new one."""
    patient = rng.permutation(np.repeat(np.arange(patients), each))
    height, weight, age, own_level = rng.normal(size=(4, patients))[:, patient]
    dose, salt, noise = rng.normal(size=(3, len(patient)))
    columns = {
        "patient": [f"P{number:03d}" for number in patient],
        "age": (55 + 10 * age).round(),
        "height": (170 + 9 * height).round(1),
        "weight": (78 + 11 * weight).round(1),
        "dose": (20 + 5 * dose).round(1),
        "salt": (8 + 2 * salt).round(1),
        "pressure": (135 - 7 * dose + 4 * salt + 9 * own_level + 3 * noise).round(1),
    }
    return pl.DataFrame(columns)


if __name__ == "__main__":
    for make in loans, visits:
        make(np.random.default_rng(0)).write_csv(HERE / f"{make.__name__}.csv")
