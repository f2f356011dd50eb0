import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { KiwiFabricModule } from 'kiwifabric/nestjs';
import { CheckoutService } from './checkout.service.ts';
import { ShopProcessor } from './shop.processor.ts';

@Module({
  imports: [
    KiwiFabricModule.forRoot({ baseUrl: process.env.KIWI_URL!, apiKey: process.env.KIWI_API_KEY! }),
    BullModule.forRoot({ connection: { url: process.env.REDIS_URL } }),
    BullModule.registerQueue({ name: 'orders' }, { name: 'shop' }),
  ],
  providers: [CheckoutService, ShopProcessor],
})
export class AppModule {}
