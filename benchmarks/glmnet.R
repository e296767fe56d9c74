# glmnet as an entrant: it answers the same requests as lasso_entrant.py.
suppressMessages(library(glmnet))
mode <- sub("glmnet ", "", commandArgs(trailingOnly = TRUE)[1])
REPEAT_FOR <- 0.04
COLD <- 0.2
invisible(compiler::enableJIT(0))  # or R would compile this script's functions on glmnet's time

read <- function(name, type = "double") {
  file <- file.path(folder, name)
  readBin(file, type, file.size(file) / 4)
}

load_problem <- function() {
  y <<- read("y")
  fold_of <<- read("fold_of")
  alphas <<- list(path = read("path") / (2 * length(y)), fit = read("fit") / (2 * length(y)))
  X <<- if (file.exists(file.path(folder, "indices"))) {
    starts <- read("indptr", "integer")
    shape <- c(length(y), length(starts) - 1)
    sparseMatrix(read("indices", "integer"), p = starts, x = read("values"), dims = shape, index1 = FALSE)
  } else {
    matrix(read("values"), length(y))
  }
  for (i in 1:3) fit_at(X[, 1:20], y, alphas$path[1:3], 1e-4)  # warm up
  0
}

fit_at <- function(X, y, lambda, tol) {
  control <- list(thresh = tol, maxit = 1e7)
  glmnet(X, y, lambda = lambda, standardize = FALSE, type.gaussian = mode, control = control)
}

solve_task <- function(task, tol) {
  if (task %in% names(alphas)) return(fit_at(X, y, alphas[[task]], tol))
  fold_error <- function(fold) {
    test <- fold_of == fold
    colSums((predict(fit_at(X[!test, ], y[!test], alphas$path, tol), X[test, ]) - y[test])^2)
  }
  cores <- if (task == "cv-forked") parallel::detectCores() else 1
  errors <- Reduce(`+`, parallel::mclapply(unique(fold_of), fold_error, mc.cores = cores))
  fit_at(X, y, alphas$path[which.min(errors)], tol)
}

timed <- function(task, tol) {
  seconds <- c()
  while (sum(seconds) < (if (length(seconds) == 1) COLD else REPEAT_FOR)) {
    start <- Sys.time()
    fit <- solve_task(task, tol)
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  writeBin(as.vector(as.matrix(fit$beta)), file.path(folder, "w"))
  min(seconds)
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  task <- sub(" .*", "", line)
  argument <- sub("^\\S+ ", "", line)
  if (task == "load") folder <- argument
  cat(if (task == "load") load_problem() else timed(task, as.numeric(argument)), "\n")
  flush(stdout())
}
