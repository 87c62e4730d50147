rows <- function(seed, n, shares = c(0.3, 0.3, 0.4)) {
  withr::local_seed(seed)
  class <- sample(length(shares), n, TRUE, shares)
  data.frame(
    y = letters[class], a = rnorm(n) + 2 * (class == 1), b = rnorm(n) + 2 * (class == 2),
    region = sample(c("north", "south"), n, TRUE), w = runif(n, 1, 3)
  )
}

train <- rows(1, 300)
new <- rows(2, 240, c(0.6, 0.3, 0.1))

# Two tools have labelled every row, and a drawn few have the truth.
coded <- withr::with_seed(3, {
  coded <- rows(3, 900, c(0.5, 0.3, 0.2))
  guess <- function(right) ifelse(runif(900) < right, coded$y, sample(letters[1:3], 900, TRUE))
  transform(coded, gpt = guess(0.8), llama = guess(0.5), gold = replace(y, -sample(900, 200), NA))
})

# Python's own answer, on tables that reach it as CSV files and not through the package.
python <- function(code, ...) {
  tables <- list(...)
  setup <- "import numpy as np, pandas as pd, pyquant as pq, warnings"
  for (name in names(tables)) {
    file <- withr::local_tempfile()
    exact <- lapply(tables[[name]], function(x) if (is.double(x)) sprintf("%.17g", x) else x)
    utils::write.csv(exact, file, row.names = FALSE, fileEncoding = "UTF-8")
    setup <- c(setup, sprintf("%s = pd.read_csv(r'%s')", name, file))
  }
  quiet <- sprintf("with warnings.catch_warnings(action='ignore'): x = %s", code)
  numbers <- paste(
    "x = x.summary_frame().select_dtypes('float') if isinstance(x, pq.Result) else x",
    "x = np.asarray(x, dtype=float)",
    sep = "\n"
  )
  drop(reticulate::py_run_string(paste(c(setup, quiet, numbers), collapse = "\n"))$x)
}

numbers <- function(result) {
  drop(unname(as.matrix(as.data.frame(result)[-seq_along(result$labels)])))
}

expect_python <- function(value, code, ...) {
  ours <- if (inherits(value, "pyquant_result")) numbers(value) else unname(value)
  testthat::expect_equal(c(ours), c(python(code, ...)), tolerance = 1e-10)
}

expect_estimate <- function(value, options, table = coded) {
  expect_python(value, sprintf("pq.estimate(table, label='gold', %s)", options), table = table)
}

restarted <- function(x) unserialize(serialize(x, NULL))
