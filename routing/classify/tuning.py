"""Each local model's constants, fitted on the validation sets that docs/benchmarks.md names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    name: str
    # Logistic weights for `Calibration.features`, and for the evidence in `LocalModel.chance_of_two`.
    confidence: tuple[float, ...]
    two_requests: tuple[float, ...]
    # How like a barely known agent's description a message must be for the model to doubt itself.
    resembles: float = 0.25


SENTENCE_VECTORS = Tuning(
    "encoder",
    confidence=(8.24, -4.75, 3.26, -2.39, -0.18, -1.92, -0.99),
    two_requests=(1.47, 6.30, -9.97, -2.23, 5.95, 0, 0, -4.57),
)
TOKEN_VECTORS = Tuning(
    "tokens",
    confidence=(5.26, -3.07, 2.93, -2.12, -1.43, -0.61, -0.05),
    two_requests=(0.05, 3.41, -4.48, -1.53, 2.17, -2.18, 2.29, -3.7),
)
N_GRAMS = Tuning(
    "n-grams",
    confidence=(6.59, -0.16, -1.95, -1.52, -2.28, 0.0, 0.38),
    two_requests=(3.92, 1.81, 0.0, -2.08, 6.60, 0, 0, -3.78),
)
