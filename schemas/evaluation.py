"""The part of a manifest that says how well the selection scored."""

from pydantic import Field

from featsift.replay.record import Record, is_none


class FoldScore(Record):
    fold: int
    rows: int
    columns: int
    score: float | None
    baseline_score: float | None
    model: str | None = Field(None, exclude_if=is_none, description="The judge, which `model: auto` picks by fold.")


class Comparison(Record):
    score: float = Field(description="The share of a constant's loss that is explained with the selected columns.")
    baseline_score: float = Field(description="The same with all columns.")
    noise: float = Field(description="How far apart the two could be by chance.")
    rows: int = Field(description="How many held-out rows were scored.")


class TargetScore(Record):
    target: str
    metric: str
    score: float | None
    baseline_score: float | None


class Evaluation(Record):
    metric: str
    model: str
    score: float | None
    spread: float | None = Field(description="The standard deviation of the score over the folds.")
    baseline_score: float | None = Field(description="The same model on all columns.")
    baseline_spread: float | None
    noise: float | None = Field(None, exclude_if=is_none, description="How far those scores could differ by chance.")
    constant_score: float | None = Field(None, exclude_if=is_none, description="The score of using no column.")
    constant_noise: float | None = Field(None, exclude_if=is_none, description="`noise`, against that score.")
    boosted: Comparison | None = Field(None, exclude_if=is_none, description="A second check, by boosted trees.")
    stability: float | None = Field(description="1 where every fold chose the same columns, near 0 for chance.")
    frequency: dict[str, float] = Field(description="The share of folds that chose each column ever chosen.")
    folds: list[FoldScore]
    target_scores: list[TargetScore] | None = Field(
        None, exclude_if=is_none, description="Each of several targets' own score. `score` is their mean."
    )
