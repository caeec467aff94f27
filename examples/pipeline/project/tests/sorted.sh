sort -nc primes
