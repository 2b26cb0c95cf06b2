# Stores gamlss's answers, so that the tests need no R.
#   Rscript scripts/benchmarks/counts_references.R tests/fixtures/from_r/gamlss.json
suppressMessages({library(gamlss); library(splines)})
set.seed(1)
rows <- data.frame(x = round(runif(500, 18, 90)), g = sample(c("a", "b"), 500, replace = TRUE))
rows$y <- rBNB(500, mu = exp(1 + sin(rows$x / 12) / 2 + 0.3 * (rows$g == "b")), sigma = 0.3, nu = 0.4)

examples <- list(
  GEOM = list(mu = 2.5), YULE = list(mu = 0.7), NBII = list(mu = 2.5, sigma = 1.5), GPO = list(mu = 2.5, sigma = 0.2),
  WARING = list(mu = 2.5, sigma = 0.4), BNB = list(mu = 2.5, sigma = 0.4, nu = 0.6), ZAZIPF = list(mu = 1.5, sigma = 0.2),
  ZABNB = list(mu = 2.5, sigma = 0.4, nu = 0.6, tau = 0.2), ZIBNB = list(mu = 2.5, sigma = 0.4, nu = 0.6, tau = 0.2),
  ZASICHEL = list(mu = 3, sigma = 0.8, nu = -1.4, tau = 0.2), ZISICHEL = list(mu = 3, sigma = 0.8, nu = -1.4, tau = 0.2)
)
# One count at a time: several of gamlss.dist's densities are wrong for vectors.
probabilities <- lapply(names(examples), function(family) list(
  family = family, parameters = examples[[family]],
  pmf = sapply(0:20, function(y) do.call(paste0("d", family), c(list(y), examples[[family]])))
))

fit <- function(right, family) {
  model <- gamlss(as.formula(paste("y ~", right)), family = family, data = rows,
                  control = gamlss.control(c.crit = 1e-7, n.cyc = 500, trace = FALSE))
  list(right = right, family = family, log_likelihood = -model$G.deviance / 2, df = model$df.fit,
       converged = model$converged, mu = fitted(model)[1:40])
}
smooths <- c("cs(x, df=2)", "cs(x)", "cs(x, df=6)", "pb(x, df=2)", "pb(x, df=5)")
bases <- c("ns(x, df=4)", "ns(x, 2)", "bs(x, df=6)", "bs(x)", "bs(x, df=3, degree=1)", "poly(x, 2, raw=TRUE)")
jsonlite::write_json(
  list(
    rows = as.list(rows), probabilities = probabilities,
    smooths = lapply(paste("g +", smooths), fit, "NBI"),
    families = lapply(c("GEOM", "YULE", "NBII", "GPO", "WARING", "BNB"), fit, right = "g + x"),
    bases = lapply(bases, function(term) list(term = term, columns = eval(str2lang(term), rows)[1:40, ]))
  ),
  commandArgs(TRUE)[1], auto_unbox = TRUE, digits = I(12)
)
