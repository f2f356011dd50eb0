// Regenerates the SDK's types from the OpenAPI document of the built server.
import { writeFile } from 'node:fs/promises';
import { startFabric } from '../../test/support/fabric.ts';
import { TYPES_FILE, generateApiTypes } from './generate.ts';

const fabric = await startFabric();
try {
  await writeFile(TYPES_FILE, await generateApiTypes(await fabric.api.requestOk('GET', '/openapi.json')));
} finally {
  await fabric.destroy();
}
