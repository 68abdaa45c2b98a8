# Usage: Rscript lasso.R DATA_FILE OUT_FILE rows tau lam
# With lam=0 the solver is pfn, quantreg's quickest for many rows.
# The data are y and then the columns of X. Writes the solver's best time in seconds, the intercept
# and the coefficients, as doubles.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[3]))
y <- table[, 1]
table[, 1] <- 1
tau <- as.numeric(arguments[4])
prices <- c(0, rep(2 * as.numeric(arguments[5]), ncol(table) - 1))

set.seed(0)
options(warn = -1)  # pfn warns each time that it enlarges its sample.
times <- c()
while (length(times) < 20 && sum(times) < 3) {
  start <- Sys.time()
  fit <- if (any(prices > 0)) rq.fit.lasso(table, y, tau, prices) else rq.fit.pfn(table, y, tau)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), as.vector(fit$coefficients)), arguments[2])
