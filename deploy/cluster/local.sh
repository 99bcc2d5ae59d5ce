#!/usr/bin/env bash
# local.sh FOLDER PORT [FLAG...]: three NATS servers and two shards of two nodes, on loopback.
# The nodes listen on PORT and the next three, and NATS on the six after those.
set -euo pipefail
folder=$1 port=$2
shift 2
mkdir -p "$folder"
nodes=() servers=()

# The nodes go first, so that they can finish their requests.
stop() {
  kill "${nodes[@]}" 2>/dev/null || true
  wait "${nodes[@]}" || true
  kill "${servers[@]}" 2>/dev/null || true
  wait
}
trap stop EXIT
trap 'exit 0' INT TERM

urls() { echo "nats://127.0.0.1:$1,nats://127.0.0.1:$(($1 + 1)),nats://127.0.0.1:$(($1 + 2))"; }

for i in 0 1 2; do
  cat >"$folder/nats-$i.conf" <<END
server_name: nats-$i
listen: 127.0.0.1:$((port + 4 + i))
jetstream {store_dir: "$folder/nats-$i", sync_interval: always}
cluster {name: akin, listen: 127.0.0.1:$((port + 7 + i)), routes: [$(urls $((port + 7)))]}
END
  setsid nats-server --config "$folder/nats-$i.conf" >"$folder/nats-$i.log" 2>&1 &
  servers+=($!)
  echo "NATS server $i is process $!, and logs to $folder/nats-$i.log"
done

# start_node NAME NUMBER [FLAG...]
start_node() {
  akin serve --cluster "$(urls $((port + 4)))" --node "$1" --shards 2 --shard $(($2 / 2)) \
    --data "$folder/$1" --listen "127.0.0.1:$((port + $2))" "${@:3}" &
  nodes+=($!)
}
names=(a1 a2 b1 b2)
for i in 1 2 3; do
  start_node "${names[i]}" "$i" "$@" >"$folder/${names[i]}.log" 2>&1
  echo "node ${names[i]} is process $!, on http://127.0.0.1:$((port + i)), and logs to $folder/${names[i]}.log"
done
start_node a1 0 --demo "$@"
echo "node a1 is process $!, on http://127.0.0.1:$port, and logs here. Ctrl-C stops them all."
wait "${nodes[@]}"
