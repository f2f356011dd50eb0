kind: DataSource
name: shop
type: Rdbms
connectionStringTemplate: ${SHOP_URL}
options:
  allowTests: true
discover: true
---
kind: DataSource
name: payments
type: Rest
connectionStringTemplate: ${PAYMENTS_URL}
options:
  idempotent: true
  allowTests: true
---
kind: DataSource
name: mail
type: Rest
connectionStringTemplate: ${MAIL_URL}
---
kind: DataSource
name: supplier_list
file: files/suppliers.csv
