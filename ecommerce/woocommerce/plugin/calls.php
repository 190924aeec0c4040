<?php
// Calls and answers, either way, are signed as Standard Webhooks. The id names the action, and an
// answer's id names its call, so that neither can stand in for another.

namespace Tiendas;

defined('ABSPATH') || exit;

const MAX_AGE_S = 300;
const MIN_KEY_BYTES = 24;

function setting(string $name): string
{
    return trim(get_option('woocommerce_tiendas_settings', [])[$name] ?? '');
}

function signature(string $id, string $sent_at, string $body): ?string
{
    $key = (string) base64_decode(preg_replace('/^whsec_/', '', setting('key')), true);
    if (strlen($key) < MIN_KEY_BYTES) {
        return null;
    }
    return 'v1,' . base64_encode(hash_hmac('sha256', "$id.$sent_at.$body", $key, true));
}

function is_signed(string $id, string $sent_at, string $body, string $given): bool
{
    $right = signature($id, $sent_at, $body);
    return $right && hash_equals($right, $given) && abs(time() - (int) $sent_at) <= MAX_AGE_S;
}

/** An answer is wrapped with its signature, as caches and proxies meddle with headers and spacing. */
function sealed(string $call_id, $answer): array
{
    $body = wp_json_encode($answer);
    $now = (string) time();
    return ['body' => $body, 'at' => $now, 'signature' => signature("re_$call_id", $now, $body)];
}

/** @return array|\WP_Error The connector's answer. */
function ask(string $action, array $question, int $timeout_s)
{
    $id = $action . '_' . bin2hex(random_bytes(12));
    $body = wp_json_encode((object) $question);
    $now = (string) time();
    $response = wp_remote_post(untrailingslashit(setting('address')) . "/$action", [
        'body' => $body,
        'timeout' => $timeout_s,
        'redirection' => 0,
        'headers' => [
            'content-type' => 'application/json',
            'webhook-id' => $id,
            'webhook-timestamp' => $now,
            'webhook-signature' => (string) signature($id, $now, $body),
        ],
    ]);
    if (is_wp_error($response)) {
        return $response;
    }
    $got = json_decode(wp_remote_retrieve_body($response), true);
    if (is_string($got['body'] ?? null) && is_signed("re_$id", $got['at'] ?? '', $got['body'], $got['signature'] ?? '')) {
        return json_decode($got['body'], true);
    }
    $status = wp_remote_retrieve_response_code($response);
    return new \WP_Error('tiendas', $status === 401
        ? __('Its key is not this one, or the two clocks are over 5 minutes apart.', 'tiendas')
        /* translators: an HTTP status */
        : sprintf(__('That address gave an unsigned answer, with status %d.', 'tiendas'), $status));
}

/** The connector hears of a change as the request ends. If it does not, it finds it by itself. */
function mention(string $kind, int $id): void
{
    static $changed = [];
    if (!$changed) {
        add_action('shutdown', function () use (&$changed) {
            if (setting('key') && !did_action('tiendas_called')) {
                ask('changed', array_map('array_keys', $changed), 1);
            }
        }, 20);
    }
    $changed[$kind][$id] = true;
}
