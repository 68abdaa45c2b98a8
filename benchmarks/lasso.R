# Usage: Rscript lasso.R DATA_FILE OUT_FILE rows tau lam
# The data are y and then the columns of X. Writes the solver's best time in seconds, the intercept
# and the coefficients, as doubles.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[3]))
y <- table[, 1]
table[, 1] <- 1
prices <- c(0, rep(2 * as.numeric(arguments[5]), ncol(table) - 1))

times <- c()
while (length(times) < 5 && sum(times) < 1) {
  start <- Sys.time()
  fit <- rq.fit.lasso(table, y, as.numeric(arguments[4]), prices)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), as.vector(fit$coefficients)), arguments[2])
