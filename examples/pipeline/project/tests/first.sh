[ "$(head -n 1 primes)" = 2 ]
