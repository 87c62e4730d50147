# Finding the Python side, and calling it. Nothing here runs until a number is needed, so that
# stored results open on a machine with no Python.

session <- new.env(parent = emptyenv())

setup_error <- function(...) {
  abort(
    ..., "\nRun install_pyquant(\"path/to/pyquant\") with a clone or its git URL, then restart R. ",
    "If RETICULATE_PYTHON is set, it decides which Python is used.",
    class = "pyquant_setup_error"
  )
}

bridge <- function() {
  if (is.null(session$bridge)) {
    session$bridge <- load_bridge()
  }
  session$bridge
}

load_bridge <- function() {
  if (!reticulate::py_available() && reticulate::virtualenv_exists("r-pyquant")) {
    reticulate::use_virtualenv("r-pyquant", required = FALSE)
  }
  python <- tryCatch(reticulate::py_config()$python, error = function(e) {
    setup_error("Python could not be started: ", conditionMessage(e))
  })
  # The module is found without being imported, as it may be a stranger's.
  found <- reticulate::import("importlib.util")$find_spec("pyquant")$origin
  if (is.null(found)) {
    hidden <- if (dir.exists("pyquant")) ", or the folder ./pyquant hides an editable install"
    setup_error("pyquant-stats is not installed in ", python, hidden, ".")
  }
  folder <- dirname(found)
  if (!file.exists(file.path(folder, "r", "_bridge.py"))) {
    setup_error("The Python module in ", folder, " is an unrelated package of the same name.")
  }
  ours <- as.character(utils::packageVersion("pyquant"))
  theirs <- reticulate::import("pyquant")$`__version__`
  if (!identical(theirs, ours)) {
    setup_error("The R package is version ", ours, ", but ", folder, " is version ", theirs, ".")
  }
  tryCatch(connected(reticulate::import("pyquant.r._bridge")), error = function(e) {
    setup_error("The Python module in ", folder, " does not load: ", conditionMessage(e))
  })
}

connected <- function(module) {
  session$models <- new.env(parent = baseenv())
  eval(str2expression(module$connect(classifier_step)), session$models)
  module
}

run <- function(entry, ...) {
  arguments <- list(...)
  module <- bridge()
  node <- as_node(arguments)
  # As it returns, reticulate would store the random state that an R classifier's fit had left.
  answer <- session$models$keeping_seed(module$run(entry, node))
  for (raised in answer$warnings) {
    raise_warning(raised$message, class = raised$classes)
  }
  if (!is.null(answer$error)) {
    abort(answer$error$message, class = unlist(answer$error$classes))
  }
  value <- from_node(answer$value)
  if (inherits(value, "pyquant_model") && is.null(value$saved)) {
    value$recipe <- c(entry, arguments)
  }
  value
}

# The model's Python object, which a restart of R loses.
live_model <- function(model) {
  live <- model$live
  if (is.null(live$object) || reticulate::py_is_null_xptr(live$object)) {
    live$object <- revive(model)$live$object
    live$from_file <- !is.null(model$saved)
  }
  live$object
}

revive <- function(model) {
  if (!is.null(model$saved)) {
    return(run("restore", model$saved$bytes, as.list(model$saved$trusted)))
  }
  again <- suppressWarnings(do.call(run, model$recipe))
  if (again$version != model$version) {
    raise_warning(
      "This ", model$method, " model was fitted by pyquant ", model$version, ", and has now been ",
      "fitted again by ", again$version, ". Its estimates may differ.",
      class = "pyquant_storage_warning"
    )
  }
  again
}
