"""General vision networks, whose features serve the BMI models and strength strong."""
