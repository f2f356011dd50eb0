import { once } from 'node:events';
import type { JsonObject } from '#json';
import { soapDriver } from '../../../libs/drivers/soap/driver.ts';
import { startService } from '../../support/service.ts';
import { buildOperationReply, buildElement, buildComplexType, buildWsdl } from '../../support/soap.ts';
import { SAMPLES, SLOW_VIEW } from '../fixtures.ts';
import type { Adapter } from '../adapter.ts';

const XML_TYPES: Record<string, string> = {
  bool: 'boolean',
  DateTime: 'dateTime',
  Date: 'date',
  Time: 'time',
  Guid: 'string',
  Binary: 'base64Binary',
};

function toXml(row: JsonObject) {
  const cells = Object.entries<any>(row).map(
    ([name, value]) => `<${name}>${String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</${name}>`,
  );
  return `<row>${cells.join('')}</row>`;
}

/** Each table is an operation with no inputs. */
export const soap: Adapter = {
  name: 'SOAP',
  driver: soapDriver,
  // SOAP steps are operation calls, which test/drivers/soap covers.
  unsupportedFeatures: ['writes', 'filter pushdown', 'paging pushdown'],
  samples: SAMPLES.filter(([type, value]) => type !== 'Json' && !String(value).includes('\0')),
  async start() {
    const service = await startService();
    let pendingCount = 0;
    return {
      async load([table]) {
        const { name, columns, rows } = table!;
        const path = `/${crypto.randomUUID()}`;
        const fields = columns.map((column) => [
          column.name,
          `xs:${XML_TYPES[column.type] ?? column.type} minOccurs="0"`,
        ]);
        const schema =
          buildComplexType('Row', Object.fromEntries(fields)) +
          buildElement(name, {}) +
          buildElement(`${name}Response`, { row: 't:Row minOccurs="0" maxOccurs="unbounded"' });
        service.on(`${path}.wsdl`, {
          body: buildWsdl({ schema, operations: { [name]: undefined }, address: service.url + path }),
        });
        service.on(path, (_call, response) => {
          if (table !== SLOW_VIEW) return buildOperationReply(name, rows.map(toXml).join(''));
          pendingCount++;
          response.on('close', () => pendingCount--);
          return undefined;
        });
        return {
          source: { connectionStringTemplate: `${service.url}${path}.wsdl` },
          isReading: async () => pendingCount > 0,
          async makeUnreachable() {
            await service.close();
            return () => once(service.server.listen(Number(new URL(service.url).port), '127.0.0.1'), 'listening');
          },
        };
      },
      destroy: () => service.close(),
    };
  },
};
