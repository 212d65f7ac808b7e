version: 1
profiles:
  - name: default
  - name: serving
    scorers: [{name: spread}]
    hardBudgets: true
