import { ConfigurableModuleBuilder, Module } from '@nestjs/common';
import { KiwiFabricClient } from './client.ts';
import type { ClientOptions } from './transport.ts';

export { KiwiFabricClient };

export interface KiwiFabricModuleOptions extends ClientOptions {
  readonly baseUrl: string;
  readonly apiKey: string;
}

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<KiwiFabricModuleOptions>()
  .setClassMethodName('forRoot')
  .setExtras({ isGlobal: true }, (definition, { isGlobal }) => ({ ...definition, global: isGlobal }))
  .build();

/**
 * Makes `KiwiFabricClient` injectable. Import it with `forRoot` or `forRootAsync`. It is global unless `isGlobal` is
 * false.
 */
@Module({
  providers: [
    {
      provide: KiwiFabricClient,
      inject: [MODULE_OPTIONS_TOKEN],
      useFactory: ({ baseUrl, apiKey, ...options }: KiwiFabricModuleOptions) =>
        new KiwiFabricClient(baseUrl, apiKey, options),
    },
  ],
  exports: [KiwiFabricClient],
})
export class KiwiFabricModule extends ConfigurableModuleClass {}
