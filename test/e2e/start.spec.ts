import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';

const stack = useStack();

it('starts on several sources without a warning from Node or a library', async () => {
  for (const name of 'abcdefghij')
    await stack.api.requestOk('POST', '/api/datasources', {
      name,
      type: 'Rest',
      connectionStringTemplate: stack.fabric.url,
    });

  await stack.fabric.stop();
  await stack.fabric.start();
  const { success } = await stack.api.run({ steps: [buildCallStep('ping')] });
  await stack.fabric.stop();

  expect(success).toBe(true);
  expect(stack.fabric.getOutput()).not.toMatch(/Warning/);
});
