# Finding the Python side, and calling it. Nothing here runs until a number is needed, so that
# stored results open on a machine with no Python.

session <- new.env(parent = emptyenv())

abort <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "pyquant_error")))
}

raise_warning <- function(..., class = "pyquant_data_warning") {
  warning(warningCondition(paste0(...), class = unique(c(class, "pyquant_warning"))))
}

listing <- function(names) {
  paste0(toString(sQuote(utils::head(names, 5), FALSE)), if (length(names) > 5) ", ...")
}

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
  tryCatch(reticulate::import("pyquant.r._bridge"), error = function(e) {
    setup_error("The Python module in ", folder, " does not load: ", conditionMessage(e))
  })
}

run <- function(entry, ...) {
  arguments <- list(...)
  answer <- bridge()$run(entry, as_node(arguments))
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

install_pyquant <- function(source, envname = "r-pyquant", python = NULL,
                            extras = c("files", "network", "skops")) {
  wanted <- requirement(if (!missing(source)) source, extras)
  if (!reticulate::virtualenv_exists(envname)) {
    python <- if (is.null(python)) reticulate::virtualenv_starter(">=3.11") else python
    if (is.null(python)) {
      abort("No Python 3.11 or later was found. Install one, or give its path as python.")
    }
    reticulate::virtualenv_create(envname, python, packages = FALSE)
  }
  python <- reticulate::virtualenv_python(envname)
  if (system2(python, c("-m", "pip", "install", shQuote(wanted))) != 0) {
    abort("pip could not install ", wanted, ". Its output above says why.")
  }
  message("Installed. If R has already used Python, restart R.")
  if (envname != "r-pyquant") {
    message("Set RETICULATE_PYTHON to ", python, " to use it.")
  }
  invisible(python)
}

# With the name in front, pip refuses a source that holds any other package.
requirement <- function(source, extras) {
  if (!is.character(source) || length(source) != 1 || is.na(source)) {
    abort("source must be the path of a clone or a wheel of pyquant, or its git URL.")
  }
  if (grepl("^(git\\+)?(https|ssh|file)://", source)) {
    url <- sub("^(git\\+)?", "git+", source)
  } else if (grepl("^git@[^:/]+:", source)) {
    url <- paste0("git+ssh://", sub(":", "/", source))
  } else if (file.exists(source)) {
    parts <- strsplit(normalizePath(source, winslash = "/"), "/")[[1]]
    path <- paste(utils::URLencode(parts, reserved = TRUE, repeated = TRUE), collapse = "/")
    url <- paste0("file://", sub("^([A-Za-z])%3A", "/\\1:", path))
  } else {
    abort(
      sQuote(source, FALSE), " is neither a path that exists nor a git URL. A bare name is never ",
      "installed: 'pyquant' on PyPI is an unrelated package."
    )
  }
  paste0("pyquant-stats[", paste(extras, collapse = ","), "] @ ", url)
}
