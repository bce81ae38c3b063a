# yaml-language-server: $schema=../../docs/spec.schema.json
name: ceval-cot
description: C-Eval with five worked shots, after which the model reasons and then answers
extends: ceval.yaml
scenarios:
  ceval:
    prompt: "题目：{{ question | trim }}\nA. {{ A }}\nB. {{ B }}\nC. {{ C }}\nD. {{ D }}"
    shots: {answer: "先分析一下。\n{{ explanation | trim }}\n所以答案是{{ answer }}。"}
    reference: {options: "{{ [A, B, C, D] }}"}
    generate: {max_tokens: 1024, stop: ["\n题目："]}
    metrics:
      - name: choice_mention
        as: accuracy
        # The first line that matches decides. The last hands over the whole text, in which to find one option's.
        extract: |-
          (?sx) \A (?:
              .* 所以答案是([A-D])。
            | .*? ([A-D])是正确的
            | .*? 选项([A-D])正确
            | .*? 答案为([A-D])
            | .*? 答案是([A-D])
            | .*? 答案([A-D])
            | .*? 选择([A-D])
            | .*? 答案：([A-D])
            | [^A-D]* ([A-D]) [^A-D]* \Z
            | (.+)
          )
