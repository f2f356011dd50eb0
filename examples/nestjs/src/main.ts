import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.ts';
import { CheckoutService } from './checkout.service.ts';

const ORDERS = [
  { sku: 'kiwi', amount: 30 },
  { sku: 'mango', amount: 45 },
];

const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error'] });
for (const order of ORDERS) {
  const saga = await app.get(CheckoutService).placeOrder(order);
  console.log(`${order.sku}: ${saga.status}`);
}
await app.close();
