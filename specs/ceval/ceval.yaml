# yaml-language-server: $schema=../../docs/spec.schema.json
name: ceval
description: Chinese exam questions in 52 subjects, five shots, answer only (Huang et al. 2023)
license: CC BY-NC-SA 4.0
source_status: real
scenarios:
  ceval:
    source: {hub: ceval/ceval-exam, config: "{{ subject }}", split: val}
    instruction: "下面每道题都出自{{ titles[subject] }}考试，四个选项里只有一个是对的。\n\n"
    shots:
      count: 5
      pick: first
      source: {hub: ceval/ceval-exam, config: "{{ subject }}", split: dev}
    prompt: "{{ question | trim }}\nA. {{ A }}\nB. {{ B }}\nC. {{ C }}\nD. {{ D }}"
    cue: "\n答案："
    answer_separator: ""
    choices: [A, B, C, D]
    answer: "{{ answer }}"
    metrics: [accuracy]
    ignore: [few-items]  # most subjects have about 20 validation questions
    matrix:
      subject: [
        accountant, advanced_mathematics, art_studies, basic_medicine, business_administration,
        chinese_language_and_literature, civil_servant, clinical_medicine, college_chemistry, college_economics,
        college_physics, college_programming, computer_architecture, computer_network, discrete_mathematics,
        education_science, electrical_engineer, environmental_impact_assessment_engineer, fire_engineer,
        high_school_biology, high_school_chemistry, high_school_chinese, high_school_geography, high_school_history,
        high_school_mathematics, high_school_physics, high_school_politics, ideological_and_moral_cultivation, law,
        legal_professional, logic, mao_zedong_thought, marxism, metrology_engineer, middle_school_biology,
        middle_school_chemistry, middle_school_geography, middle_school_history, middle_school_mathematics,
        middle_school_physics, middle_school_politics, modern_chinese_history, operating_system, physician,
        plant_protection, probability_and_statistics, professional_tour_guide, sports_science, tax_accountant,
        teacher_qualification, urban_and_rural_planner, veterinary_medicine
      ]
    vars:
      titles:
        accountant: 注册会计师
        advanced_mathematics: 高等数学
        art_studies: 艺术学
        basic_medicine: 基础医学
        business_administration: 工商管理
        chinese_language_and_literature: 中国语言文学
        civil_servant: 公务员
        clinical_medicine: 临床医学
        college_chemistry: 大学化学
        college_economics: 大学经济学
        college_physics: 大学物理
        college_programming: 大学编程
        computer_architecture: 计算机组成
        computer_network: 计算机网络
        discrete_mathematics: 离散数学
        education_science: 教育学
        electrical_engineer: 注册电气工程师
        environmental_impact_assessment_engineer: 环境影响评价工程师
        fire_engineer: 注册消防工程师
        high_school_biology: 高中生物
        high_school_chemistry: 高中化学
        high_school_chinese: 高中语文
        high_school_geography: 高中地理
        high_school_history: 高中历史
        high_school_mathematics: 高中数学
        high_school_physics: 高中物理
        high_school_politics: 高中政治
        ideological_and_moral_cultivation: 思想道德修养与法律基础
        law: 法学
        legal_professional: 法律职业资格
        logic: 逻辑学
        mao_zedong_thought: 毛泽东思想和中国特色社会主义理论体系概论
        marxism: 马克思主义基本原理
        metrology_engineer: 注册计量师
        middle_school_biology: 初中生物
        middle_school_chemistry: 初中化学
        middle_school_geography: 初中地理
        middle_school_history: 初中历史
        middle_school_mathematics: 初中数学
        middle_school_physics: 初中物理
        middle_school_politics: 初中政治
        modern_chinese_history: 近代史纲要
        operating_system: 操作系统
        physician: 医师资格
        plant_protection: 植物保护
        probability_and_statistics: 概率统计
        professional_tour_guide: 导游资格
        sports_science: 体育学
        tax_accountant: 税务师
        teacher_qualification: 教师资格
        urban_and_rural_planner: 注册城乡规划师
        veterinary_medicine: 兽医学

aggregates:
  overall: {mean: [ceval.accuracy]}
  stem:
    mean:
      - of: ceval.accuracy
        matrix:
          subject: [
            advanced_mathematics, college_chemistry, college_physics, college_programming, computer_architecture,
            computer_network, discrete_mathematics, electrical_engineer, high_school_biology, high_school_chemistry,
            high_school_mathematics, high_school_physics, metrology_engineer, middle_school_biology,
            middle_school_chemistry, middle_school_mathematics, middle_school_physics, operating_system,
            probability_and_statistics, veterinary_medicine
          ]
  social_science:
    mean:
      - of: ceval.accuracy
        matrix:
          subject: [
            business_administration, college_economics, education_science, high_school_geography, high_school_politics,
            mao_zedong_thought, marxism, middle_school_geography, middle_school_politics, teacher_qualification
          ]
  humanities:
    mean:
      - of: ceval.accuracy
        matrix:
          subject: [
            art_studies, chinese_language_and_literature, high_school_chinese, high_school_history,
            ideological_and_moral_cultivation, law, legal_professional, logic, middle_school_history,
            modern_chinese_history, professional_tour_guide
          ]
  other:
    mean:
      - of: ceval.accuracy
        matrix:
          subject: [
            accountant, basic_medicine, civil_servant, clinical_medicine, environmental_impact_assessment_engineer,
            fire_engineer, physician, plant_protection, sports_science, tax_accountant, urban_and_rural_planner
          ]
  hard:
    mean:
      - of: ceval.accuracy
        matrix:
          subject: [
            advanced_mathematics, college_chemistry, college_physics, discrete_mathematics, high_school_chemistry,
            high_school_mathematics, high_school_physics, probability_and_statistics
          ]
