"""From a rule, a bound or a path to lam, for any `Problem`."""
