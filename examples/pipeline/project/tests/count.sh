[ "$(wc -l < primes)" = 9592 ]
