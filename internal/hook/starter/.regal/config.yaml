rules:
  # The entry point is among the shipped rules, which Write puts beside these.
  idiomatic:
    no-defined-entrypoint:
      level: ignore
  # Regal reads no data files. Loading a policy checks these paths against the real data.
  imports:
    unresolved-reference:
      except-paths: [data.writ.free.readOnlyPrograms]
project:
  roots: [policy]
