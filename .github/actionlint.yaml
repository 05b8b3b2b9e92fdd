paths:
  "**/*.yml":
    ignore:
      # GitHub has these, and actionlint 1.7.12 does not know them yet.
      - property "workflow_(repository|sha)" is not defined in object type
