<?php
// An order as the connector sees it, with no names or addresses, and word that one has changed.

namespace Tiendas;

use Automattic\WooCommerce\StoreApi\Utilities\LocalPickupUtils;

defined('ABSPATH') || exit;

const TOLD = '_tiendas_told';  // the keys of the notes that the connector has added
const READY = 'tiendas-ready';

function as_text(string $html): string
{
    return html_entity_decode(wp_strip_all_tags($html), ENT_QUOTES, 'UTF-8');
}

function describe_order(\WC_Order $order): array
{
    $items = [];
    foreach ($order->get_items() as $id => $item) {
        $product = $item->get_product();
        $items[] = [
            'name' => as_text($item->get_name()),
            'link' => (string) $item->get_meta(LINK),
            'sku' => $product ? (string) $product->get_sku('edit') : '',
            'virtual' => $product && $product->is_virtual(),
            'quantity' => $item->get_quantity() - abs($order->get_qty_refunded_for_item($id)),
        ];
    }
    $method = current($order->get_shipping_methods());
    $store = $method && $method->get_method_id() === PICKUP ? $method->get_meta(STORE) : '';
    return [
        'id' => $order->get_id(),
        'tag' => substr(md5($order->get_order_key()), 0, 4),
        'status' => $order->get_status(),
        'paid' => $order->is_paid(),
        'items' => $items,
        'ship' => $method && !LocalPickupUtils::is_local_pickup_method($method->get_method_id()),
        'store' => $store === '' ? null : (int) $store,
        'to_pay' => $order->get_payment_method() === 'cod' ? as_text(wc_price($order->get_remaining_refund_amount(), ['currency' => $order->get_currency()])) : '',
        'url' => $order->get_edit_order_url(),
        'told' => $order->get_meta(TOLD) ?: [],
    ];
}

add_action('woocommerce_after_order_object_save', function ($order) {
    if (!$order->has_status('checkout-draft')) {
        mention('orders', $order->get_id());
    }
});
add_action('woocommerce_saved_order_items', fn ($id) => mention('orders', $id));
add_action('woocommerce_trash_order', fn ($id) => mention('orders', $id));
add_action('woocommerce_delete_order', fn ($id) => mention('orders', $id));
add_action('woocommerce_refund_deleted', fn ($refund, $id) => mention('orders', $id), 10, 2);

add_filter('woocommerce_register_shop_order_post_statuses', fn ($all) => $all + ['wc-' . READY => [
    'label' => __('Ready for pickup', 'tiendas'),
    'exclude_from_search' => false,
    'show_in_admin_all_list' => true,
    'show_in_admin_status_list' => true,
    /* translators: a number of orders */
    'label_count' => _n_noop('Ready for pickup <span class="count">(%s)</span>', 'Ready for pickup <span class="count">(%s)</span>', 'tiendas'),
]]);
add_filter('wc_order_statuses', fn ($all) => $all + ['wc-' . READY => __('Ready for pickup', 'tiendas')]);
add_filter('woocommerce_order_is_paid_statuses', fn ($all) => array_merge($all, [READY]));
add_filter('woocommerce_order_is_download_permitted', fn ($may, $order) => $may || (
    $order->has_status(READY) && get_option('woocommerce_downloads_grant_access_after_payment') === 'yes'
), 10, 2);
