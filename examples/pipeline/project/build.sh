# Stands for a slow build: a table of the primes below 100,000.
seq 2 100000 | factor | awk 'NF == 2 { print $2 }' > primes
