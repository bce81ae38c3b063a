urls:
  https://raw.githubusercontent.com/google/BIG-bench/main/bigbench/benchmark_tasks/: bigbench
