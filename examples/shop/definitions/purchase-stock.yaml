kind: Definition
name: purchase-stock
description: Requests a purchase of one product.
parameterSchema:
  type: object
  required: [sku]
  properties:
    sku: { type: string }
    quantity: { type: integer, minimum: 1, default: 10 }
steps:
  - id: purchase
    operation: insert
    table: purchases
    payload:
      sku: { $from: parameters.sku }
      quantity: { $from: parameters.quantity }
