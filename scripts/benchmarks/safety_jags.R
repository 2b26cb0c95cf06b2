# Rscript safety_jags.R MODEL DATA.json OUT.bin ITERATIONS SEED
# Writes the effects as doubles (term fastest, then draw, then chain), and prints
# the CPU-seconds that JAGS took, without R's start-up or the writing.
suppressMessages(library(rjags))
args <- commandArgs(trailingOnly = TRUE)
data <- jsonlite::fromJSON(args[2])
data$use_time <- NULL
inits <- lapply(1:4, function(chain) {
  list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 10 * as.integer(args[5]) + chain)
})
spent <- system.time({
  model <- jags.model(args[1], data, inits, n.chains = 4, n.adapt = 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  draws <- jags.samples(model, "effect", as.integer(args[4]), progress.bar = "none")
})
writeBin(as.vector(draws$effect), args[3])
cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
