// `../checkout-workload.ts` defines the same workload as Kiwi Fabric steps.
import { createJsonClient, queryRow } from './connections.js';

const TAX_PERCENT = 8;

const postPayment = createJsonClient(process.env.PAYMENTS_URL);

/** Returns a function that binds values to the prepared statement `text`. */
const prepare =
  (name, text) =>
  (...values) => ({ name, text, values });

const selectPrice = prepare('price', 'SELECT price FROM prices WHERE item = $1');
const insertOrder = prepare('place', 'INSERT INTO orders (item, reference, total) VALUES ($1, $2, $3) RETURNING *');
const deleteOrder = prepare('cancel', 'DELETE FROM orders WHERE id = $1 RETURNING id');
const addStock = prepare('add-stock', 'UPDATE stock SET quantity = quantity + $2 WHERE id = $1 RETURNING *');
const insertInvoice = prepare('invoice', 'INSERT INTO invoices (order_id, amount) VALUES ($1, $2) RETURNING *');
const deleteInvoice = prepare('void', 'DELETE FROM invoices WHERE id = $1 RETURNING id');

export async function runCheckout({ step, write }, { reference, item, quantity, card }) {
  const { price } = await step('price', () => queryRow('shop', selectPrice(item)));
  const total = Math.round((Math.round(price * 100) * quantity * (100 + TAX_PERCENT)) / 100) / 100;
  const order = await write('shop', insertOrder(item, reference, total));
  await write('shop', addStock(item, -quantity));
  const invoice = await write('billing', insertInvoice(order.id, total));
  const charge = await step('charge', () => postPayment('/charge', { card, invoice: invoice.id, amount: total }));
  if (charge) return { status: 'succeeded' };

  await write('billing', deleteInvoice(invoice.id));
  await write('shop', addStock(item, quantity));
  await write('shop', deleteOrder(order.id));
  return { status: 'compensated' };
}
