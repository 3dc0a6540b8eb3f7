"""How long a working session may be silent before it is worth a warning."""

MODEL_SILENCE_MS = 5 * 60_000
CALL_SILENCE_MS = 10 * 60_000  # builds and test suites take their time
SILENCE_LIMITS_MS = (MODEL_SILENCE_MS, CALL_SILENCE_MS)
