[ "$(tail -n 1 primes)" = 99991 ]
