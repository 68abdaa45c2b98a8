# Usage: Rscript quantreg.R IN_FILE OUT_FILE order tau repeats lam...
# The input holds y, then the penalty's order + 1 entries for each jump, as doubles.
# Writes the solver's seconds (the best of `repeats`, summed over the lams), then the last fit.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
given <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
r <- as.integer(arguments[3])
tau <- as.numeric(arguments[4])
n <- (length(given) + r * (r + 1)) / (r + 2)
jumps <- n - r
response <- c(given[1:n], rep(0, jumps))

total <- 0
for (lam in as.numeric(arguments[-(1:5)])) {
  # The design is the identity above 2 * lam * D, whose rows act as observations of 0 at tau = 0.5.
  design <- new("matrix.csr",
    ra = c(rep(1, n), 2 * lam * given[-(1:n)]),
    ja = as.integer(c(1:n, rep(1:jumps, each = r + 1) + 0:r)),
    ia = as.integer(c(1:n, n + 1 + (0:jumps) * (r + 1))),
    dimension = as.integer(c(n + jumps, n))
  )
  rhs <- as.vector(t(design) %*% c(rep(1 - tau, n), rep(0.5, jumps)))
  seconds <- Inf
  for (run in seq_len(as.integer(arguments[5]))) {
    start <- Sys.time()
    fit <- suppressWarnings(rq.fit.sfn(design, response, tau, rhs))
    seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  total <- total + seconds
}
writeBin(c(total, as.vector(fit$coefficients)), arguments[2])
