# Every benchmark is run on every model. After adding or removing an entry, run `benchlock pipeline`.
benchmarks:
  demo:
    spec: demo
models:
  smollm2:
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    dtype: float32
