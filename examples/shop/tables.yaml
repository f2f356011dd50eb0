kind: Capability
dataSourceName: shop
tableName: adjust_stock
capabilityKind: SpWrite
---
kind: Capability
dataSourceName: supplier_list
tableName: suppliers
---
kind: VirtualTable
name: supplied_stock
sql: SELECT s.sku, s.quantity, f.supplier FROM stock s JOIN suppliers f ON f.sku = s.sku
