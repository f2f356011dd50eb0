// `peers/checkout.js` implements the same workload as workflow code.
import { getPriceCents } from './schemas.ts';
import { formatReference, selectItem, type Workload } from './workload.ts';

const TAX_PERCENT = 8;

const isDeclined = (requestNumber: number) => requestNumber % 10 === 9;
const getQuantity = (requestNumber: number) => 1 + (requestNumber % 3);

const item = { $from: 'parameters.item' };
const total = { $from: 'steps.order.row.total' };

/** Looks up a price, writes three rows in two databases, and charges a card. A declined card undoes the three writes. */
export const CHECKOUT_WORKLOAD: Workload = {
  name: 'checkout',
  isDefinition: true,
  steps: [
    { id: 'price', operation: 'query', sql: 'SELECT price FROM prices WHERE item = @item', expectRows: 1 },
    {
      id: 'order',
      operation: 'insert',
      table: 'orders',
      payload: {
        item,
        reference: { $from: 'parameters.reference' },
        total: { $cel: `round(steps.price.row.price * parameters.quantity * ${(100 + TAX_PERCENT) / 100}, 2)` },
      },
    },
    {
      id: 'stock',
      operation: 'update',
      table: 'stock',
      dependsOn: ['order'],
      setClauses: { quantity: { $increment: { $cel: '-parameters.quantity' } } },
      filter: { id: item },
    },
    {
      id: 'invoice',
      operation: 'insert',
      table: 'invoices',
      dependsOn: ['stock'],
      payload: { order_id: { $from: 'steps.order.row.id' }, amount: total },
    },
    {
      id: 'charge',
      operation: 'restcall',
      dataSource: 'payments',
      actionUrl: '/charge',
      actionBody: { card: { $from: 'parameters.card' }, invoice: { $from: 'steps.invoice.row.id' }, amount: total },
      compensationUrl: '/refund',
      compensationBody: { id: { $from: 'steps.charge.body.id' } },
    },
  ],
  buildParameters: (requestNumber) => ({
    reference: formatReference(requestNumber),
    item: selectItem(requestNumber),
    quantity: getQuantity(requestNumber),
    card: isDeclined(requestNumber) ? 'declined' : 'valid',
  }),
  getExpectedStatus: (requestNumber) => (isDeclined(requestNumber) ? 'compensated' : 'succeeded'),
  getExpectedEffects(requestNumber): Record<string, number> {
    if (isDeclined(requestNumber)) return { '/charge': 1 };
    const quantity = getQuantity(requestNumber);
    const totalCents = Math.round((getPriceCents(selectItem(requestNumber)) * quantity * (100 + TAX_PERCENT)) / 100);
    return {
      '/charge': 1,
      'cents charged': totalCents,
      orders: 1,
      'order references': 1,
      'cents ordered': totalCents,
      'stock taken': quantity,
      invoices: 1,
      'orders invoiced': 1,
      'cents invoiced': totalCents,
    };
  },
};
