# Cross-validated glmnet on raw doubles, with featsift's five folds on every core. Prints the selected columns as JSON.
# Run as `Rscript glmnet.R FAMILY FILE`, where FILE was written by tables.py.

suppressPackageStartupMessages({
  library(glmnet)
  library(doParallel)
})
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[1]
names <- readLines(paste0(arguments[2], ".names"))
rows <- file.size(arguments[2]) / 8 / length(names)
is_feature <- !names %in% c("y", "event", "fold")

source <- file(arguments[2], "rb")
x <- readBin(source, "double", rows * sum(is_feature))
dim(x) <- c(rows, sum(is_feature))
y <- readBin(source, "double", rows)
if (family == "cox") y <- cbind(time = y, status = readBin(source, "double", rows))
fold <- readBin(source, "double", rows)
close(source)

registerDoParallel(cores = detectCores())
model <- cv.glmnet(x, y, family = family, foldid = fold, parallel = TRUE, type.multinomial = "grouped", cox.ties = "breslow")
slopes <- coef(model, s = "lambda.1se")
if (is.list(slopes)) slopes <- Reduce(`+`, lapply(slopes, abs))
kept <- names[is_feature][tail(as.vector(slopes), sum(is_feature)) != 0]
cat("[", paste(sprintf('"%s"', kept), collapse = ", "), "]\n", sep = "")
