import { MASK } from '#connector';
import type { SecretCipher } from '#runtime';
import type { SagaRequest } from '../core/index.ts';
import { decryptSecrets, encryptSecrets, maskSecrets, restoreMaskedSecrets } from './request-secrets.ts';

const identityCipher = { encrypt: (text: string) => text, decrypt: (text: string) => text } as SecretCipher;
const REQUEST: SagaRequest = {
  webhookUrl: 'http://hook.test/token',
  steps: [
    { id: 'a', operation: 'wait', durationMs: 1 },
    { id: 'b', operation: 'restcall', actionUrl: 'http://api.test', actionHeaders: { Authorization: 'secret' } },
  ],
};

it('moves headers and the webhook URL into the stored secrets, and restores them', () => {
  const { maskedRequest, encryptedSecrets } = encryptSecrets(REQUEST, identityCipher);

  expect(maskedRequest).toEqual({
    webhookUrl: `http://hook.test/${MASK}`,
    steps: [REQUEST.steps[0], { ...REQUEST.steps[1], actionHeaders: { Authorization: MASK } }],
  });
  expect(encryptedSecrets).toBe(
    '{"1":{"actionHeaders":{"Authorization":"secret"}},"webhookUrl":"http://hook.test/token"}',
  );
  expect(decryptSecrets(maskedRequest, encryptedSecrets, identityCipher)).toEqual(REQUEST);
});

it('replaces masks with the previous values, and rejects a mask that has none', () => {
  expect(restoreMaskedSecrets(maskSecrets(REQUEST), REQUEST)).toStrictEqual(REQUEST);
  expect(() => restoreMaskedSecrets(maskSecrets(REQUEST))).toThrow('The header "Authorization" is masked');
});

it('stores the headers of a subsaga and of its definition under their index paths', () => {
  const resolvedDefinition = { version: 1, steps: REQUEST.steps };
  const inner = { id: 'inner', operation: 'subsaga', definition: 'notify', resolvedDefinition } as const;
  const request: SagaRequest = { steps: [{ id: 'outer', operation: 'subsaga', steps: [inner] }] };

  const { maskedRequest, encryptedSecrets } = encryptSecrets(request, identityCipher);

  expect(JSON.stringify(maskedRequest)).not.toContain('secret');
  expect(encryptedSecrets).toBe('{"0/0/1":{"actionHeaders":{"Authorization":"secret"}}}');
  expect(decryptSecrets(maskedRequest, encryptedSecrets, identityCipher)).toEqual(request);
});
