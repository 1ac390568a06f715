"""The numerical work behind the penalised models."""
