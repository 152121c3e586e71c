rules:
  imports:
    # Regal reads no data files. Loading a policy checks these paths against the real data.
    unresolved-import:
      except-imports: [data.writ.checks, data.writ.permissions]
    unresolved-reference:
      except-paths:
        - data.writ.checks
        - data.writ.permissions
    prefer-package-imports:
      ignore-import-paths: [data.writ.checks, data.writ.permissions]
  # Tests share functions that evaluate a rule `with` a fixture.
  performance:
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
  style:
    external-reference:
      ignore:
        files: ["*_test.rego"]
