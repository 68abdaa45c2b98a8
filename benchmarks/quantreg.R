# Usage: Rscript quantreg.R Y_FILE OUT_FILE order tau lam
# Writes the solver's best time in seconds, then the fitted values, as doubles.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
n <- file.size(arguments[1]) / 8
y <- readBin(arguments[1], "double", n)
r <- as.integer(arguments[3])
tau <- as.numeric(arguments[4])
lam <- as.numeric(arguments[5])

# The design is the identity above 2 * lam * D, whose rows act as observations of 0 at tau = 0.5.
jumps <- n - r
stencil <- 2 * lam * (-1)^(r:0) * choose(r, 0:r)
design <- new("matrix.csr",
  ra = c(rep(1, n), rep(stencil, jumps)),
  ja = as.integer(c(1:n, rep(1:jumps, each = r + 1) + 0:r)),
  ia = as.integer(c(1:n, n + 1 + (0:jumps) * (r + 1))),
  dimension = as.integer(c(n + jumps, n))
)
rhs <- as.vector(t(design) %*% c(rep(1 - tau, n), rep(0.5, jumps)))
response <- c(y, rep(0, jumps))

seconds <- Inf
for (run in seq_len(if (n <= 1e4) 5 else 1)) {
  start <- Sys.time()
  fit <- suppressWarnings(rq.fit.sfn(design, response, tau, rhs))
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(seconds, as.vector(fit$coefficients)), arguments[2])
