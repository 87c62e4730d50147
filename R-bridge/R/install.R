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
  pip <- function(..., shown = "") system2(python, c("-m", "pip", ...), shown, shown) == 0
  # From git, pip would keep an earlier commit that has the same version.
  again <- grepl("@ git+", wanted, fixed = TRUE) && pip("show", "pyquant-stats", shown = FALSE)
  done <- pip("install", shQuote(wanted)) &&
    (!again || pip("install", "--force-reinstall", "--no-deps", shQuote(wanted)))
  if (!done) {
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
