quantify_network <- function(graph, y, method = "LBQ", ...) {
  options <- named_options(...)
  nodes <- NULL
  square <- length(dim(graph)) == 2 && nrow(graph) == ncol(graph)
  if (square && !is.data.frame(graph) && nrow(graph) > 2) {
    nodes <- if (is.null(rownames(graph))) seq_len(nrow(graph)) else rownames(graph)
    graph <- edges_of(graph, nodes)
  }
  options$by <- by_node(options[["by"]], nodes, "by")
  keeping_warnings(run("quantify_network", method, graph, by_node(y, nodes, "y"), options))
}

edges_of <- function(adjacency, nodes) {
  if (anyNA(adjacency) || min(adjacency) < 0) {
    abort("The adjacency matrix has negative or missing values.")
  }
  if (!is.null(colnames(adjacency)) && !identical(colnames(adjacency), rownames(adjacency))) {
    abort("The adjacency matrix must have the same names on its rows and its columns.")
  }
  find <- if (isS4(adjacency)) Matrix::which else which
  ends <- find(adjacency != 0, arr.ind = TRUE)
  data.frame(from = nodes[ends[, 1]], to = nodes[ends[, 2]])
}

# A table of node and value. An adjacency matrix gives its nodes an order; an edge table does not.
by_node <- function(values, nodes, name) {
  if (is.null(values) || is.data.frame(values)) {
    return(blank_as_missing(values))
  }
  if (is.null(names(values)) && length(values) != length(nodes)) {
    abort(
      name, " must be a table of node and value, a vector named by node, or a vector with a ",
      "value for each row of an adjacency matrix."
    )
  }
  node <- if (is.null(names(values))) nodes else names(values)
  values <- blank_as_missing(unname(values))
  stats::setNames(data.frame(node, values), c("node", if (name == "by") "group" else name))
}
