<?php
// What the connector may read and write: POST /?rest_route=/tiendas/v1/ACTION.

namespace Tiendas;

defined('ABSPATH') || exit;

add_action('rest_api_init', function () {
    foreach (['changes', 'orders', 'report', 'products', 'levels', 'stores'] as $action) {
        register_rest_route('tiendas/v1', "/$action", [
            'methods' => 'POST',
            'permission_callback' => function ($request) use ($action) {
                [$id, $sent_at, $given] = array_map(
                    fn ($name) => (string) $request->get_header("webhook-$name"),
                    ['id', 'timestamp', 'signature']
                );
                return strpos($id, "{$action}_") === 0 && is_signed($id, $sent_at, $request->get_body(), $given);
            },
            'callback' => function ($request) use ($action) {
                do_action('tiendas_called');
                $failed_before = count($GLOBALS['EZSQL_ERROR'] ?? []);
                // Only the body is signed, so nothing is taken from the query.
                $answer = (__NAMESPACE__ . "\\answer_$action")($request->get_json_params());
                // WordPress answers a failed query as it does one that found nothing.
                $is_read = in_array($action, ['changes', 'orders', 'products'], true);
                return !$is_read || count($GLOBALS['EZSQL_ERROR'] ?? []) === $failed_before
                    ? sealed($request->get_header('webhook-id'), $answer)
                    : new \WP_Error('tiendas', 'A database query failed.', ['status' => 503]);
            },
        ]);
    }
});

/** What has changed `since` a time of this server. With none: the open orders, and every product. */
function answer_changes(array $asked): array
{
    global $wpdb;
    $now = time();
    $since = $asked['since'];
    $which = $since === null
        ? ['status' => array_merge(['on-hold'], array_diff(wc_get_is_paid_statuses(), ['completed']))]
        : ['status' => array_merge(array_keys(wc_get_order_statuses()), ['trash']), 'date_modified' => ">=$since"];
    $orders = wc_get_orders($which + ['type' => 'shop_order', 'limit' => -1, 'return' => 'ids']);
    $products = $wpdb->get_col($wpdb->prepare(
        "SELECT ID FROM $wpdb->posts WHERE post_type IN ('product', 'product_variation')
         AND post_status NOT IN ('trash', 'auto-draft') AND (%d OR post_modified_gmt >= %s) ORDER BY ID",
        $since === null,
        gmdate('Y-m-d H:i:s', (int) $since)
    ));
    return ['now' => $now, 'orders' => array_map('intval', $orders), 'products' => array_map('intval', $products), 'turn' => turn()];
}

/** How many writes of levels there have been. No cache is asked, as one may outlive a restore. */
function turn(): int
{
    global $wpdb;
    return (int) $wpdb->get_var("SELECT option_value FROM $wpdb->options WHERE option_name = 'tiendas_turn'");
}

/** Those that do not exist are left out. */
function answer_orders(array $asked): array
{
    $orders = array_filter(array_map('wc_get_order', $asked['ids']), fn ($each) => $each instanceof \WC_Order);
    return array_map(__NAMESPACE__ . '\describe_order', array_values($orders));
}

/** False, with nothing done, if the order is no longer as the connector saw it. */
function answer_report(array $report): bool
{
    $order = wc_get_order($report['order']);
    $told = $order ? ($order->get_meta(TOLD) ?: []) : [];
    if (!$order || $order->get_status() !== $report['seen_status'] || count($told) !== $report['seen_notes']) {
        return false;
    }
    if ($report['status'] && !$order->update_status($report['status'])) {
        return false;
    }
    foreach ($report['notes'] as $note) {
        if ($note['text']) {
            $order->add_order_note(esc_html($note['text']), (int) $note['for_customer']);
        }
        $told[] = $note['key'];
    }
    $order->update_meta_data(TOLD, $told);
    $order->save_meta_data();
    return true;
}

function answer_products(array $asked): array
{
    _prime_post_caches($asked['ids']);
    return array_map(fn ($product) => [
        'id' => $product->get_id(),
        'kind' => $product->get_type(),
        'parent' => $product->is_type('variation') ? $product->get_parent_id() : null,
        'name' => as_text($product->get_name()),
        'attributes' => $product->is_type('variation') ? as_text(wc_get_formatted_variation($product, true, false, true)) : '',
        'sku' => (string) $product->get_sku('edit'),
        'barcode' => (string) $product->get_global_unique_id('edit'),
        'level' => $product->get_manage_stock('edit') ? (float) $product->get_stock_quantity('edit') : null,
        'backorders' => $product->get_backorders('edit') !== 'no',
        'link' => link_of($product),
    ], array_values(array_filter(array_map('wc_get_product', $asked['ids']))));
}

/** Writes take turns, so that one which was held up cannot undo a later one. */
function answer_levels(array $asked): array
{
    global $wpdb;
    $lock = md5(DB_NAME . $wpdb->prefix . 'tiendas');  // it is freed with the connection, too
    $has_lock = $wpdb->get_var($wpdb->prepare('SELECT GET_LOCK(%s, 10)', $lock));
    $turn = turn();
    $is_written = $has_lock && $turn === $asked['turn'];
    if ($is_written) {
        update_option('tiendas_turn', ++$turn, false);
        _prime_post_caches(array_column($asked['shelves'], 'id'));
        array_map(__NAMESPACE__ . '\set_level', $asked['shelves']);
        \WC_Post_Data::do_deferred_product_sync();  // a parent's status, while the turn is ours
        $GLOBALS['wc_deferred_product_sync'] = [];
    }
    $wpdb->query($wpdb->prepare('SELECT RELEASE_LOCK(%s)', $lock));
    return ['written' => $is_written, 'turn' => $turn];
}

function set_level(array $shelf): void
{
    $product = wc_get_product($shelf['id']);
    if (!$product) {
        return;
    }
    update_post_meta($shelf['id'], LINK, wp_slash($shelf['link']));
    if ($shelf['level'] !== null) {
        $product->set_props(['manage_stock' => true, 'backorders' => 'no', 'stock_quantity' => $shelf['level']]);
        try {
            $product->save();
        } catch (\Throwable $error) {  // another plugin's fault with one product must not stop the rest
            wc_get_logger()->error("No level for product {$shelf['id']}: {$error->getMessage()}", ['source' => 'tiendas']);
        }
    }
}

function answer_stores(array $asked): bool
{
    set_stores($asked['stores']);
    return true;
}
