"""L1-penalised linear quantile regression."""
