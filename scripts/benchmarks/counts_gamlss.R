# Times repaired gamlss for counts.py, and prints the result as JSON.
# Arguments: the reference folder, a job (fit, fit_only, select or rank), a CSV, a family, mu, sigma.
arguments <- commandArgs(TRUE)
suppressMessages(library(gamlss))
job <- arguments[2]
rows <- read.csv(arguments[3], stringsAsFactors = TRUE)

# Take only the definition of repair() from the reference script, which otherwise runs a fit.
for (statement in parse(file.path(arguments[1], "scripts", "fit_gamlss.R")))
  if (identical(statement[[1]], as.name("<-")) && identical(statement[[2]], as.name("repair"))) eval(statement)
repaired <- repair(get(arguments[4])())

cpu <- function() sum(proc.time()[1:2])
quietly <- function(work) {
  capture.output(result <- suppressWarnings(try(work, silent = TRUE)))
  result
}
fit <- function(mu) eval(bquote(gamlss(
  .(mu), sigma.formula = .(as.formula(arguments[6], globalenv())), family = repaired, data = rows,
  control = gamlss.control(n.cyc = 200, trace = FALSE)
)), globalenv())

mu <- as.formula(arguments[5], globalenv())
start <- cpu()
model <- quietly(switch(job,
  select = stepGAIC(fit(update(mu, . ~ 1)), scope = list(lower = ~1, upper = mu[-2]),
                    direction = "forward", k = log(nrow(rows)), trace = 0),
  rank = fitDist(rows[[all.vars(mu)[1]]], type = "counts", k = 2),
  fit(mu)
))
fitting <- cpu() - start
if (job == "fit") invisible(quietly(vcov(model, type = "se")))
cat(jsonlite::toJSON(
  list(fitting = fitting, cpu = cpu() - start, log_likelihood = -model$G.deviance / 2),
  auto_unbox = TRUE, digits = NA
))
