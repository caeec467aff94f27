# Usage: run-tests.sh SHARD SHARDS
index=0 count=0 status=0
: > report.tap
for test in tests/*.sh; do
  if [ $((index % $2)) = "$1" ]; then
    count=$((count + 1))
    if sh "$test"; then result=ok; else result="not ok" status=1; fi
    echo "$result $count - $test" >> report.tap
  fi
  index=$((index + 1))
done
echo "1..$count" >> report.tap
exit $status
