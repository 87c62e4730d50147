# Both kinds of plot draw one layout: rows of intervals, or a trend along numbers or dates.

least_for_trend <- 5

# `position` goes along one axis, and `series` has the colours.
plot_layout <- function(x, level) {
  table <- result_table(x, level)
  in_order <- function(labels) factor(labels, unique(labels))
  last <- length(x$labels)
  along <- table[[1]]
  trend <- last == 2 && x$labels[2] != "term" &&
    (is.numeric(along) || inherits(along, c("Date", "POSIXct"))) &&
    length(unique(along)) >= least_for_trend
  coloured <- if (trend) last else seq_len(last - 1)
  series <- if (last > 1) do.call(paste, c(unname(table[coloured]), sep = ", ")) else ""
  list(
    data = data.frame(
      position = if (trend) along else in_order(as.character(table[[last]])),
      series = in_order(series), table[c("estimate", "conf_low", "conf_high")]
    ),
    trend = trend,
    along = if (trend) x$labels[1],
    legend = if (last > 1) toString(x$labels[coloured]),
    null = if (x$quantity == "Ratios") 1 else if (!is.null(table$p_value)) 0
  )
}

wrapped <- function(labels, width = 28) {
  vapply(strwrap(labels, width, simplify = FALSE), paste, "", collapse = "\n")
}

plot.pyquant_result <- function(x, level = 0.95, main = NULL, xlab = NULL, xlim = NULL,
                                col = NULL, pch = 19, ...) {
  layout <- plot_layout(x, level)
  rows <- layout$data
  count <- nlevels(rows$series)
  col <- rep_len(if (is.null(col)) grDevices::hcl.colors(count, "Dark 3") else col, count)
  span <- range(c(layout$null, 0)[1], unlist(rows[-(1:2)]), finite = TRUE)
  margins <- graphics::par("mai")
  room <- function(labels, more, most) {
    min(max(graphics::strwidth(labels, "inches")) + more, graphics::par("fin")[1] * most)
  }
  keys <- wrapped(levels(rows$series), 20)
  if (!is.null(layout$legend)) {
    margins[4] <- room(c(keys, layout$legend), 0.6, 0.35)
  }
  if (!layout$trend) {
    margins[2] <- room(wrapped(levels(rows$position)), 0.4, 0.4)
  }
  if (is.null(main)) {
    margins[3] <- min(margins[3], 0.3)
  }
  before <- graphics::par(mai = margins)
  on.exit(graphics::par(before))
  if (is.null(xlab)) {
    xlab <- if (layout$trend) layout$along else x$quantity
  }
  if (layout$trend) {
    draw_trend(rows, span, x$quantity, col, main = main, xlab = xlab, xlim = xlim, ...)
    graphics::abline(h = layout$null, lty = 3)
  } else {
    draw_rows(rows, if (is.null(xlim)) span else xlim, col, pch, main = main, xlab = xlab, ...)
    graphics::abline(v = layout$null, lty = 3)
  }
  if (!is.null(layout$legend)) {
    graphics::legend(
      graphics::grconvertX(1.01, "npc"), graphics::grconvertY(1, "npc"), keys,
      title = layout$legend, title.adj = 0.2, col = col, pch = if (!layout$trend) pch, lty = 1,
      seg.len = 1, bty = "n", xpd = NA, y.intersp = if (any(grepl("\n", keys))) 1.4 else 1
    )
  }
  invisible(x)
}

draw_rows <- function(rows, xlim, col, pch, ...) {
  count <- nlevels(rows$series)
  n_rows <- nlevels(rows$position)
  height <- -as.integer(rows$position) - 0.7 * (as.integer(rows$series) - (count + 1) / 2) / count
  graphics::plot(
    rows$estimate, height,
    xlim = xlim, ylim = -c(n_rows + 0.5, 0.5), yaxt = "n", ylab = "", col = col[rows$series],
    pch = pch, ...
  )
  edges <- graphics::grconvertX(c(0, 1), "npc")
  graphics::segments(
    pmax(rows$conf_low, min(edges)), height, pmin(rows$conf_high, max(edges)),
    col = col[rows$series]
  )
  labels <- wrapped(levels(rows$position))
  # Smaller type where a label would reach its neighbour or the edge.
  fits <- c(
    0.75 * graphics::par("pin")[2] / n_rows / max(graphics::strheight(labels, "inches")),
    (graphics::par("mai")[2] - 0.25) / max(graphics::strwidth(labels, "inches"))
  )
  graphics::axis(
    2, -seq_len(n_rows), labels,
    las = 1, tick = FALSE, gap.axis = -1, cex.axis = max(min(1, fits), 0.4)
  )
}

draw_trend <- function(rows, span, quantity, col, ..., ylab = quantity, ylim = span) {
  graphics::plot(rows$position, rows$estimate, type = "n", ylab = ylab, ylim = ylim, ...)
  for (own in split(rows[order(rows$position), ], ~series)) {
    colour <- col[own$series[1]]
    band <- pmin(c(own$conf_low, rev(own$conf_high)), graphics::grconvertY(1, "npc"))
    graphics::polygon(
      c(own$position, rev(own$position)), band,
      col = grDevices::adjustcolor(colour, 0.2), border = NA
    )
    graphics::lines(own$position, own$estimate, col = colour, lwd = 2)
  }
}

autoplot.pyquant_result <- function(object, level = 0.95, ...) { # nolint: object_name_linter.
  chkDots(...)
  layout <- plot_layout(object, level)
  rows <- layout$data
  rows$order <- factor(rows$series, rev(levels(rows$series))) # from the top, as in the legend
  aes <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))
  keys <- function(labels) wrapped(labels, 20)
  layers <- if (layout$trend) {
    list(
      aes(x = "position", y = "estimate", ymin = "conf_low", ymax = "conf_high"),
      if (!is.null(layout$null)) ggplot2::geom_hline(yintercept = layout$null, linetype = 3),
      ggplot2::geom_ribbon(aes(fill = "series"), alpha = 0.2, colour = NA),
      ggplot2::geom_line(),
      ggplot2::scale_fill_discrete(layout$legend, labels = keys),
      ggplot2::labs(x = layout$along, y = object$quantity)
    )
  } else {
    list(
      aes(y = "position", x = "estimate", xmin = "conf_low", xmax = "conf_high"),
      if (!is.null(layout$null)) ggplot2::geom_vline(xintercept = layout$null, linetype = 3),
      ggplot2::geom_pointrange(aes(group = "order"), position = ggplot2::position_dodge(0.6)),
      ggplot2::scale_y_discrete(limits = rev, labels = wrapped),
      ggplot2::expand_limits(x = c(layout$null, 0)[1]),
      ggplot2::labs(x = object$quantity, y = NULL)
    )
  }
  if (!is.null(layout$legend)) {
    colours <- ggplot2::scale_colour_discrete(layout$legend, labels = keys)
    layers <- c(layers, list(aes(colour = "series"), colours))
  }
  ggplot2::ggplot(rows) + layers
}
