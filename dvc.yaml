# `benchlock pipeline` writes the stages that carry its mark, and keeps all others.
stages:
  check-pipeline:
    cmd: benchlock pipeline --check
    params:
      - benchmarks
      - models
    meta:
      generated_by: benchlock pipeline
  compile-demo:
    cmd:
      - benchlock pipeline --check
      - benchlock compile "${benchmarks.demo.spec}" --out artifacts/frozen/demo
    deps:
      - specs/demo/capitals.csv
      - specs/demo/demo.yaml
      - specs/demo/proverbs.txt
      - specs/demo/sum.jinja
    outs:
      - artifacts/frozen/demo
    meta:
      generated_by: benchlock pipeline
  run-demo-on-smollm2:
    cmd: benchlock run artifacts/frozen/demo/instances ${models.smollm2} --no-score --out artifacts/runs/demo/smollm2
    deps:
      - artifacts/frozen/demo/instances
    params:
      - benchlock.lock:
          - models
    outs:
      - artifacts/runs/demo/smollm2/run.json
      - artifacts/runs/demo/smollm2/responses.parquet
    meta:
      generated_by: benchlock pipeline
  score-demo-on-smollm2:
    cmd: benchlock score artifacts/runs/demo/smollm2 --benchmark artifacts/frozen/demo
    deps:
      - artifacts/frozen/demo/manifest.json
      - artifacts/frozen/demo/references
      - artifacts/runs/demo/smollm2/run.json
      - artifacts/runs/demo/smollm2/responses.parquet
    outs:
      - artifacts/runs/demo/smollm2/scores.parquet
    metrics:
      - artifacts/runs/demo/smollm2/scores.json:
          cache: false
    meta:
      generated_by: benchlock pipeline
  report:
    cmd: benchlock report artifacts/runs/demo/smollm2 --benchmark artifacts/frozen/demo --out artifacts/report.html --plots artifacts/plots
    deps:
      - artifacts/frozen/demo
      - artifacts/runs/demo/smollm2/run.json
      - artifacts/runs/demo/smollm2/responses.parquet
      - artifacts/runs/demo/smollm2/scores.json
      - artifacts/runs/demo/smollm2/scores.parquet
    outs:
      - artifacts/report.html
    plots:
      - artifacts/plots/scores:
          template: bar_horizontal
          x: value
          y: run
      - artifacts/plots/lengths:
          template: linear
          x: tokens
          y: value
    meta:
      generated_by: benchlock pipeline
