"""What every estimator shares: requests, readers, results, certificates and compilation."""
